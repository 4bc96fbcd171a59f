"""Pairing: a second model reviews each file that the host edits.

A hook records an edit on disk and wakes the daemon. There the project's supervisor reviews the file
once it has settled, and leaves a verdict for that conversation's next hook. All that matters is in
files, so any process may die at any time.

The host waits for each hook, and attrs, msgspec, platformdirs and Trio each take about as long to
import as a hook takes to run. So the modules fall in three groups:

- `marker` and `worktrees` tell that there is nothing to do, and import only `os`, `sys` and `time`.
- `consent`, `front_matter`, `git`, `pause`, `project`, `prompts`, `records`, `session`,
  `settings`, `turn_end` and `wake` serve the hooks, and keep to the standard library.
- The others serve the daemon and the command line.
"""
