"""`askllm machine-schema`"""


def command() -> int:
    """Print the JSON Schemas of `machine`, on one line.

    Exit status: 0 printed, 3 the write failed.
    """
    from askllm.features.machine.schema import bundle_line
    from askllm.frontends.cli.machine_io import write_line

    return write_line(bundle_line())
