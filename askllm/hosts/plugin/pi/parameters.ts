// The native tools' parameters, as JSON Schema. The names are those of the server's tools.

import type { Json } from "./server.ts";

const oneOf = (...words: string[]) => ({ type: "string", enum: words });
const text = (description: string) => ({ type: "string", description });
const texts = (description: string) => ({ type: "array", items: { type: "string" }, description });
const flag = (description: string) => ({ type: "boolean", description });

export const object = (properties: Json, ...required: string[]) => ({
  type: "object",
  properties,
  required,
  additionalProperties: false,
});

export const prompt = {
  ...text("It has not seen this conversation, so give the context. @path attaches a file."),
  minLength: 1,
  maxLength: 100_000,
};
const model = text("Leave out unless the user names a model.");
const sessionId = text('"" opens a session; an id that was returned continues it.');
const browse = { ...oneOf("filtered", "none"), description: "May it read the project?" };
const includeDirs = {
  type: "array",
  items: { type: "string" },
  maxItems: 32,
  description: "More folders to read, relative to the project.",
};

export const OPTIONS: Record<string, Json> = {
  codex: {
    model,
    reasoningEffort: oneOf("low", "medium", "high", "xhigh", "max", "ultra"),
    sessionId,
    includeDirs,
    browse,
    preferred: { type: "boolean", description: "Try the preferred model first." },
    sandbox: {
      ...oneOf("read-only", "workspace-write"),
      description: "Read-only unless the user wants edits.",
    },
  },
  gemini: { model, sessionId, browse },
  grok: {
    model,
    harness: oneOf("xai-api", "grok-cli"),
    reasoningEffort: oneOf("low", "medium", "high", "xhigh"),
    browse,
  },
  ollama: { model, sessionId, browse },
  antigravity: { includeDirs },
};

export const CURSOR = object(
  {
    prompt,
    provider: oneOf("claude", "codex", "gemini", "grok"),
    model: text("Exact Cursor id."),
    includeDirs,
    sessionId,
  },
  "prompt",
  "provider",
  "model",
);

export const MULTI = object(
  {
    prompt,
    providers: {
      type: "array",
      items: oneOf(...Object.keys(OPTIONS)),
      minItems: 2,
      maxItems: 5,
      uniqueItems: true,
    },
    options: object(
      Object.fromEntries(Object.entries(OPTIONS).map(([name, each]) => [name, object(each)])),
    ),
  },
  "prompt",
  "providers",
);

export const REVIEW = object({
  providers: texts("Reviewers, each provider[@harness][:model]. Default: two that are ready."),
  diff: text("working (the default), staged, a base such as main, A..B, or REV^! (one commit)."),
  files: texts("Paths, folders or globs to review whole."),
  paths: texts("Narrow the diff to these."),
  focus: text("What to look at most."),
  intent: text("What the change is meant to do."),
  maxParts: { type: "integer", minimum: 1, description: "Of about 60 KB each. Default: 20." },
  crossCheck: flag("false: nobody checks a lone finding."),
  fresh: flag("Reuse no earlier answer."),
  sinceLast: flag("Only files changed since the last review."),
  minConfidence: { type: "integer", minimum: 0, maximum: 100 },
  reasoningEffort: OPTIONS.codex.reasoningEffort,
  dryRun: flag("Only list what would be sent."),
  browse,
});
