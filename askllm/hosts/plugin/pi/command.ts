// Starting `askllm`. There is no shell in between, so arguments stay text.

import { spawn } from "node:child_process";
import { statSync } from "node:fs";
import { delimiter, dirname, isAbsolute, join } from "node:path";

export const NOT_INSTALLED =
  "The ask-llm package needs the askllm command, which is not on PATH. In a clone of the askllm " +
  "repository, run `uv tool install .` or `pipx install .`, then restart Pi.";

export interface Ending {
  ok: boolean;
  complaint: string;
}

/** Given a bare name, Node on Windows tries the project first, where a clone could put its own. */
function program(): string {
  const name = process.platform === "win32" ? "askllm.exe" : "askllm";
  const folders = (process.env.PATH ?? "").replaceAll('"', "").split(delimiter).filter(isAbsolute);
  const paths = [...folders, dirname(process.execPath)].map((folder) => join(folder, name));
  return paths.find(isFile) ?? paths[0]; // a missing one fails to start, with ENOENT
}

function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** `ended` never rejects: a command that could not start ends with a complaint, like any other. */
export function start(args: string[], cwd: string, signal?: AbortSignal) {
  const child = spawn(program(), args, { cwd, signal, windowsHide: true });
  let complaint = "";
  child.stdin.on("error", () => {}); // it may exit without reading
  child.stdout.setEncoding("utf8");
  child.stderr.setEncoding("utf8").on("data", (text) => {
    complaint = (complaint + text).slice(-2000);
  });
  const ended = new Promise<Ending>((resolve) => {
    child.on("error", (error: NodeJS.ErrnoException) => {
      resolve({ ok: false, complaint: error.code === "ENOENT" ? NOT_INSTALLED : error.message });
    });
    child.on("close", (code) => resolve({ ok: code === 0, complaint: complaint.trim() }));
  });
  return { child, ended };
}

export async function run(args: string[], cwd: string, input = "", signal?: AbortSignal) {
  const { child, ended } = start(args, cwd, signal);
  let output = "";
  child.stdout.on("data", (text) => (output += text));
  child.stdin.end(input);
  return { ...(await ended), output: output.trim() };
}
