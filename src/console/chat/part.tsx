import { type ReactNode, memo } from "react";
import type { AIContent } from "../../client/index.js";
import { preview } from "../lib/format.js";
import { Problem } from "../ui/feedback.js";
import { JsonTree } from "../ui/json-tree.js";
import { Step } from "../ui/step.js";
import { Markdown } from "./markdown.js";

interface PartProps {
  part: AIContent;
  isMarkdown: boolean;
}

/** Files are not drawn here, but from the message's `attachments`. */
export const Part = memo(function Part({ part, isMarkdown }: PartProps): ReactNode {
  switch (part.$type) {
    case "text":
      return isMarkdown ? <Markdown text={part.text} /> : <p className="plain">{part.text}</p>;
    case "reasoning":
      return (
        <Step icon="spark" title="Reasoning" hint={part.text.slice(0, 160)}>
          <p className="plain muted">{part.text}</p>
        </Step>
      );
    case "functionCall":
      return (
        <Step icon="tool" title={part.name} hint={<code>{preview(part.arguments)}</code>}>
          <JsonTree value={part.arguments ?? {}} />
        </Step>
      );
    case "functionResult":
      return <ToolResult result={part.result} {...part.additionalProperties} />;
    case "error":
      return <Problem error={part} />;
    default:
      return null;
  }
});

interface ToolResultProps {
  result: unknown;
  name?: string;
  status?: string;
}

function ToolResult({ result, name = "The tool", status }: ToolResultProps): ReactNode {
  const ending = { error: "failed", denied: "was denied", cancelled: "was cancelled" }[status!];
  return (
    <Step
      icon={ending ? "close" : "check"}
      title={`${name} ${ending ?? "returned"}`}
      hint={<code>{preview(result)}</code>}
    >
      {typeof result === "string" ? <pre>{result}</pre> : <JsonTree value={result ?? null} />}
    </Step>
  );
}
