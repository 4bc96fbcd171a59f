// The native tools.

import { type ExtensionAPI, truncateHead } from "@earendil-works/pi-coding-agent";
import { CURSOR, MULTI, OPTIONS, object, prompt, REVIEW } from "./parameters.ts";
import { type Json, Server } from "./server.ts";

interface Reply {
  text: string;
  fields: Json;
}
type Ask = (tool: string, args: Json) => Promise<Reply>;
type Run = (ask: Ask, args: Json) => Promise<{ text: string; details: Json; jobs: string[] }>;

export function registerTools(pi: ExtensionAPI): void {
  let server: Server | undefined;
  pi.on("session_shutdown", async () => server?.close());

  function register(name: string, description: string, parameters: Json, run: Run) {
    pi.registerTool({
      name,
      label: name,
      description,
      promptSnippet: description,
      parameters,
      async execute(_id, args, signal, onUpdate, ctx) {
        const onProgress = (text: string) => onUpdate?.({ content: content(text), details: {} });
        const ask: Ask = async (tool, given) => {
          if (!server?.running) server = new Server(ctx.cwd);
          const result = await server.call(tool, given, { signal, onProgress });
          if (result.isError) throw new Error(result.content[0].text.replace(/^Error: /, ""));
          return { text: result.content[0].text, fields: result.structuredContent };
        };
        const { text, details, jobs } = await run(ask, args as Json);
        const cut = shortened(text, jobs);
        return { content: content(cut ?? text), details: { ...details, outputTruncated: !!cut } };
      },
    });
  }

  for (const [provider, options] of Object.entries(OPTIONS)) {
    const name = provider[0].toUpperCase() + provider.slice(1);
    const parameters = object({ prompt, ...options }, "prompt");
    register(`ask-${provider}`, `Get a second opinion from ${name}.`, parameters, askOne(provider));
  }
  register(
    "ask-cursor-agent",
    "Ask a model through Cursor, if the user says so.",
    CURSOR,
    askCursor,
  );
  register("ask-multi", "Ask several models the same thing at once.", MULTI, askMany);
  register("review", "Have other models review a change or files.", REVIEW, review);
}

const review: Run = async (ask, args) => {
  const { text, fields } = await ask("review", args);
  return { text, details: { structuredContent: fields }, jobs: [fields.jobId] };
};

function askOne(provider: string): Run {
  return async (ask, args) => {
    const { text, fields } = await ask("ask-llm", { ...args, provider });
    const details = { provider, structuredContent: fields, askLlmUsage: fields.usage };
    return { text, details, jobs: [fields.jobId] };
  };
}

const askCursor: Run = async (ask, args) => {
  const { text, fields } = await ask("ask-cursor-agent", args);
  const { provider, harness, model, reportedModel, sessionId, usage } = fields;
  const details = { provider, harness, model, reportedModel, sessionId, askLlmUsage: usage };
  return { text, details, jobs: [fields.jobId] };
};

// One call for each provider, since `multi-llm` takes no options for a single seat.
const askMany: Run = async (ask, { prompt, providers, options = {} }) => {
  const stray = Object.keys(options).find((name) => !providers.includes(name));
  if (stray) throw new Error(`\`options.${stray}\` is given, but \`providers\` leaves it out.`);
  const results: Json[] = await Promise.all(
    providers.map((provider: string) =>
      ask("ask-llm", { ...options[provider], prompt, provider }).then(
        ({ text, fields }) => ({ provider, status: "fulfilled", text, structuredContent: fields }),
        (error: Error) => ({ provider, status: "rejected", error: error.message }),
      ),
    ),
  );
  const text = results
    .map((result) => `## ${result.provider}\n\n${result.text ?? `ERROR: ${result.error}`}`)
    .join("\n\n---\n\n");
  if (results.every((result) => result.error)) throw new Error(text);
  const jobs = results.map((result) => result.structuredContent?.jobId);
  return { text, details: { providers, results }, jobs };
};

function content(text: string) {
  return [{ type: "text" as const, text }];
}

/** The start of a text that is over Pi's limits for a tool, with the way to the rest. */
function shortened(text: string, jobs: string[]): string | undefined {
  const { truncated, maxBytes, maxLines } = truncateHead(text);
  if (!truncated) return undefined;
  // Pi's own cut keeps whole lines only, and would lose an answer that is one long line.
  const lines = text.split("\n", maxLines).join("\n");
  const start = new TextDecoder().decode(Buffer.from(lines).subarray(0, maxBytes), {
    stream: true,
  });
  const commands = jobs.filter(Boolean).map((job) => `\`askllm show ${job}\``);
  const rest = commands.length ? ` For all of it, run ${commands.join(" and ")}.` : "";
  return `${start}\n\n[The text is cut off here.${rest}]`;
}
