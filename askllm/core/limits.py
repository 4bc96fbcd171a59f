"""Bounds that keep one call from exhausting the process. docs/limits.md states them to users."""

REQUEST_BYTES = 4 * 2**20  # of one line from a host
REQUEST_NESTING = 64  # arrays and objects inside each other, in such a line
REQUEST_VALUES = 100_000  # in such a line; parsed, each takes a hundred times its size
PROMPT_CHARS = 100_000  # of a tool's `prompt` argument
INPUT_BYTES = 8 * 2**20  # piped to a command
IMAGES = 20  # in a prompt. With more, Anthropic takes none over 2,000 pixels.
IMAGES_BYTES = 10_000_000  # of them all. In Base64 they must fit in a line, and Google's 20 MB.
IMAGE_BYTES = 3_750_000  # in Base64 that is 5 MB, the most that every vendor takes
IMAGE_PIXELS = 8000  # on either side, which is Anthropic's limit
IMAGE_TOKENS = 2000  # about what one takes of a window
LINE_BYTES = 16 * 2**20  # of one line from a provider
ANSWER_CHARS = 4_000_000
ERROR_CHARS = 2_000  # of a provider's own words
SYSTEM_CHARS = 100_000  # of a system prompt
SCHEMA_BYTES = 100_000  # of an answer's schema
INCLUDE_DIRS = 32
COLLECTING_AT_ONCE = 4  # calls with a diff, and as many without
COLLECTING_SECONDS = 120
REVIEW_BYTES = 64_000_000  # of code that needs reading, which is a thousand parts
CALLS_AT_ONCE = 8  # per model
CALLS_AT_ONCE_IN_ALL = 32  # per worker
QUEUED_CALLS = 256  # per worker, beyond one model's calls that run
HELD_BYTES = 48_000_000  # of memory per worker, for the prompts of calls that run or wait
HELD_BYTES_IN_ALL = 56_000_000  # so one stuck provider still leaves room for the others
REVIEWS_OF_ANY_SIZE = 8  # at once. More must fit `HELD_BYTES` together.
