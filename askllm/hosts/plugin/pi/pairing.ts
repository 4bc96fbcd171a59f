// Pairing: Pi's events go to `askllm hook`, which checks the marker and the user's consent.

import { homedir } from "node:os";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { run } from "./command.ts";
import type { Json } from "./server.ts";

export function registerPairing(pi: ExtensionAPI): void {
  registerEvents(pi);
  registerCommands(pi);
}

function registerEvents(pi: ExtensionAPI): void {
  const session = new AbortController();
  let waiting = false;
  let worthWaiting = false;

  async function hook(event: string, ctx: ExtensionContext, more: Json = {}): Promise<Json> {
    // Without a UI, Pi is in print mode and would exit before any verdict came.
    if (session.signal.aborted || !ctx.hasUI || !ctx.isProjectTrusted()) return {};
    const input = JSON.stringify({
      session_id: ctx.sessionManager.getSessionId(),
      cwd: ctx.cwd,
      ...more,
    });
    const { ok, output } = await run(
      ["hook", event, "--host", "pi"],
      ctx.cwd,
      input,
      session.signal,
    );
    const reply = ok && output && !session.signal.aborted ? JSON.parse(output) : {};
    if (reply.systemMessage) ctx.ui.notify(reply.systemMessage, "info");
    return reply;
  }

  /** Runs beside the agent, and never holds it up. One wait serves any number of edits. */
  async function deliverVerdicts(ctx: ExtensionContext): Promise<void> {
    worthWaiting = true;
    if (waiting) return;
    waiting = true;
    try {
      while (worthWaiting) {
        worthWaiting = false;
        const { verdicts = [], outstanding = 0 } = await hook("Wait", ctx);
        for (const { message } of verdicts) {
          pi.sendMessage(
            { customType: "ask-llm-codex-pair", content: message, display: true },
            { deliverAs: "steer", triggerTurn: false },
          );
        }
        worthWaiting ||= outstanding > 0;
      }
    } catch (error) {
      if (!session.signal.aborted) ctx.ui.notify(`Pairing lost a verdict: ${error}`, "error");
    } finally {
      waiting = false;
    }
  }

  pi.on("session_start", async (_event, ctx) => void (await hook("SessionStart", ctx)));
  pi.on("before_agent_start", async ({ prompt }, ctx) => {
    await hook("UserPromptSubmit", ctx, { prompt });
  });
  pi.on("tool_result", async ({ toolName, input, isError }, ctx) => {
    if (isError || (toolName !== "edit" && toolName !== "write")) return;
    // Pi's tools drop a leading @ and expand ~.
    const path = String(input.path)
      .replace(/^@/, "")
      .replace(/^~(?=\/)/, homedir);
    const edited = (input.edits as Json[] | undefined)?.[0]?.newText;
    const tool_input = { file_path: path, new_string: edited };
    await hook("PostToolUse", ctx, { tool_name: toolName, tool_input });
    void deliverVerdicts(ctx);
  });
  pi.on("agent_end", async (_event, ctx) => {
    await hook("Stop", ctx);
    void deliverVerdicts(ctx);
  });
  pi.on("session_shutdown", async (_event, ctx) => {
    await hook("SessionEnd", ctx);
    session.abort();
  });
}

function registerCommands(pi: ExtensionAPI): void {
  function register(
    name: string,
    description: string,
    handler: (words: string, ctx: ExtensionContext) => Promise<void>,
  ) {
    pi.registerCommand(name, { description, handler: (words, ctx) => handler(words.trim(), ctx) });
  }

  register(
    "codex-pair",
    "Allow per-edit review here, show its state, or `revoke`",
    (words, ctx) => {
      if (words === "revoke") return tell(ctx, ["revoke"]);
      return words ? usage(ctx, "/codex-pair [revoke]") : offer(ctx);
    },
  );
  register("codex-pair-pause", "Pause per-edit review", (_words, ctx) => tell(ctx, ["pause"]));
  register("codex-pair-resume", "Resume per-edit review", (_words, ctx) => tell(ctx, ["resume"]));
  register("codex-pair-ack", "Accept a finding: HASH REASON", (words, ctx) => {
    const [, hash, reason] = /^(\w+)\s+(.+)$/s.exec(words) ?? [];
    return hash ? tell(ctx, ["ack", hash], reason) : usage(ctx, "/codex-pair-ack HASH REASON");
  });
}

/** The one way to consent from Pi: a person's answer to a dialogue. */
async function offer(ctx: ExtensionContext): Promise<void> {
  if (!ctx.isProjectTrusted()) {
    return ctx.ui.notify("Pairing is off until you trust this project in Pi.", "warning");
  }
  const status = ["status", "--host", "pi"];
  const { ok, output } = await run(["pair", ...status, "--json"], ctx.cwd);
  const { state, reviewer, root } = ok ? JSON.parse(output) : ({} as Json);
  if (state !== "needs-consent" || !ctx.hasUI) return tell(ctx, status);
  const terms =
    `Each file that is edited in ${root} will be sent to ${reviewer}, with its changes, ` +
    "your last requests and .codex-pair/context.md. Every review spends your quota. " +
    "/codex-pair revoke ends it.";
  if (await ctx.ui.confirm(`Let ${reviewer} review each edit?`, terms)) return tell(ctx, ["allow"]);
  ctx.ui.notify("Pairing stays off.", "info");
}

async function tell(ctx: ExtensionContext, args: string[], input = ""): Promise<void> {
  const { ok, output, complaint } = await run(["pair", ...args], ctx.cwd, input);
  ctx.ui.notify(ok ? output : complaint, ok ? "info" : "error");
}

async function usage(ctx: ExtensionContext, form: string): Promise<void> {
  ctx.ui.notify(`Usage: ${form}`, "error");
}
