"""The table of commands, as a script for each shell."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from shlex import join, quote

from askllm.frontends.cli.completion.table import Command, Values

_BRANCHES = "git for-each-ref --format='%(refname:short)' refs/heads refs/remotes 2>/dev/null"

# Written for bash 3.2 too, which macOS has. That lacks `compopt`, and offers files too often.
_BASH = r"""# Completion of askllm for bash, from `askllm completion bash`.
_askllm() {
  local -a words offers commands flags
  local at="" cur prev kind="" paths="" branches="" head="" word
  # COMP_WORDS is cut at = : and @, which are parts of our words.
  read -a words <<<"${COMP_LINE:0:COMP_POINT}_"
  cur=${words[${#words[@]}-1]%_} prev=${words[${#words[@]}-2]}
  case ${COMP_WORDS[COMP_CWORD]} in [\"\']*) cur=$2 prev=$3 ;; esac
  ((${#words[@]} > 2)) && at=${words[1]}
  ((${#words[@]} > 3)) && case "$at ${words[2]}" in @NESTED@) at="$at ${words[2]}" ;; esac
  case $cur in --*=*) prev=${cur%%=*} head=${cur%%=*}= cur=${cur#*=} ;; esac
  case $at in
@CASES@
  esac
  case $kind in
    list) word=${cur##*,} head=$head${cur%"$word"} cur=$word ;;
    "") if [[ $cur == -* ]]; then offers=("${flags[@]}") paths="" branches=""
        elif [[ $prev == "${at##* }" || -z $at ]]; then offers+=("${commands[@]}"); fi ;;
  esac
  if [[ $branches ]]; then
    while IFS= read -r word; do
      printf -v word %q "$word"
      offers+=("$word")
    done < <(@BRANCHES@)
  fi
  COMPREPLY=()
  for word in "${offers[@]}"; do
    # Readline replaces only $2, the end of the word.
    [[ $word == "$cur"* ]] && word=$head$word && COMPREPLY+=("${word:${#head}+${#cur}-${#2}}")
  done
  case $paths in
    "") compopt +o default 2>/dev/null ;;
    folders) compopt +o default -o dirnames 2>/dev/null ;;
    files) if ((${#COMPREPLY[@]})); then
        while IFS= read -r word; do
          [[ -d $word ]] && word=$word/
          printf -v word %q "$word"
          COMPREPLY+=("$word")
        done < <(compgen -f -- "$2")
      fi ;;
  esac
  return 0
}
complete -o default -F _askllm askllm ask-llm
"""

_ZSH = r"""#compdef askllm ask-llm
# Completion of askllm for zsh, from `askllm completion zsh`.
_askllm() {
  local -a offers commands flags
  local at="" prev=$words[CURRENT-1] kind="" paths="" branches="" before=$compstate[nmatches]
  ((CURRENT > 2)) && at=$words[2]
  ((CURRENT > 3)) && case "$at $words[3]" in @NESTED@) at="$at $words[3]" ;; esac
  if [[ $PREFIX == --*=* ]]; then
    prev=${PREFIX%%=*}
    compset -P 1 '*='
  fi
  case $at in
@CASES@
  esac
  if [[ -z $kind && $PREFIX == -* ]]; then
    _describe -t options option flags
    return
  fi
  [[ -z $kind && ($prev == "${at##* }" || -z $at) ]] && _describe -t commands command commands
  [[ $kind == list ]] && compset -P '*,'
  [[ -n $branches ]] && offers+=(${(f)"$(@BRANCHES@)"})
  compadd -a offers
  case $paths in
    files) _files ;;
    folders) _files -/ ;;
  esac
  ((compstate[nmatches] > before))
}
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
  _askllm "$@"
else
  compdef _askllm askllm ask-llm
fi
"""

_FISH = r"""# Completion of askllm for fish, from `askllm completion fish`.
function __askllm_at
    set -l words (commandline -opc)
    set -l at "$words[2]"
    contains -- "$words[2..3]" @NESTED@; and set at "$words[2..3]"
    test "$at" = "$argv"
end
function __askllm_just_after
    set -l words (commandline -opc)
    test "$words[2..]" = "$argv"
end
function __askllm_list
    set -l head (commandline -ct | string replace -r -- '^--[^=]*=' '' | string match -r -- '.*,')
    printf '%s\n' "$head"$argv
end
function __askllm_branches
    @BRANCHES@
end
complete -c askllm -e
complete -c askllm -f
complete -c ask-llm -w askllm
@CASES@
"""


def script_for(shell: str, commands: Sequence[Command]) -> str:
    nested = [quote(each.path) for each in commands if " " in each.path]
    if shell == "fish":
        template, lines = _FISH, [line for each in commands for line in _fish_lines(each)]
    else:
        template, entry = (_ZSH, "{}:{}".format) if shell == "zsh" else (_BASH, "{}".format)
        lines = [line for each in commands for line in _case(each, entry)]
    template = template.replace("@NESTED@", (" " if shell == "fish" else "|").join(nested))
    return template.replace("@BRANCHES@", _BRANCHES).replace("@CASES@", "\n".join(lines))


def _case(command: Command, entry: Callable[[str, str], str]) -> Iterator[str]:
    """In the syntax that bash and zsh share."""
    flags = (entry(name, option.about) for option in command.options for name in option.names)
    yield f"    {quote(command.path)})"
    yield f"      flags=({join(flags)})"
    if command.commands:
        yield f"      commands=({join(entry(*each) for each in command.commands.items())})"
    yield "      case $prev in"
    for option in command.options:
        if values := option.values:
            kind = "list" if values.is_list else "value"
            yield f"        {'|'.join(option.names)}) kind={kind}{_assigned(values)} ;;"
    yield f"        *){_assigned(command.operands)} ;;"
    yield "      esac ;;"


def _assigned(values: Values) -> str:
    offers = f" offers=({join(values.words)})" if values.words else ""
    paths = f" paths={values.paths}" if values.paths else ""
    return offers + paths + " branches=yes" * values.branches


def _fish_lines(command: Command) -> Iterator[str]:
    def complete(test: str, words: Iterable[str]) -> str:
        condition = f"__askllm_{test} {command.path}".strip()
        return " ".join(map(_fish_quoted, ("complete", "-c", "askllm", "-n", condition, *words)))

    for name, about in command.commands.items():
        yield complete("just_after", ("-a", name, "-d", about))
    for option in command.options:
        names = (w for n in option.names for w in ("-l" if n[1] == "-" else "-s", n.lstrip("-")))
        values = ("-r", *_fish_values(option.values)) if option.values else ()
        yield complete("at", (*names, *values, "-d", option.about))
    if command.operands != Values():
        yield complete("at", _fish_values(command.operands))


def _fish_values(values: Values) -> list[str]:
    words = " ".join(map(_fish_quoted, values.words))
    offers = [f"(__askllm_list {words})" if values.is_list else words]
    offers += ["(__askllm_branches)"] * values.branches
    offers += ["(__fish_complete_directories)"] * (values.paths == "folders")
    return ["-F" if values.paths == "files" else "-f", "-a", " ".join(offers).strip()]


def _fish_quoted(word: str) -> str:
    is_plain = word.replace("-", "").isalnum()
    return word if is_plain else "'" + word.replace("\\", "\\\\").replace("'", "\\'") + "'"
