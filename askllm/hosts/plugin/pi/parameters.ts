// The native tools' parameters, as JSON Schema. The names are those of the `ask-llm` tool.

import type { Json } from "./server.ts";

const oneOf = (...words: string[]) => ({ type: "string", enum: words });
const text = (description: string) => ({ type: "string", description });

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
