/** A question that the turn waits on. */
import { type MouseEvent, type ReactNode, type SubmitEvent, useState } from "react";
import type { AnswerTo, EventOf, QuestionEvent } from "../../client/index.js";
import type { AgentActions } from "../../react/index.js";
import { useAction } from "../lib/use-action.js";
import { Problem } from "../ui/feedback.js";
import { Icon } from "../ui/icon.js";
import { JsonTree } from "../ui/json-tree.js";

interface RequestCardProps {
  request: QuestionEvent;
  respond: AgentActions["respond"];
}

interface QuestionProps<Type extends QuestionEvent["type"]> {
  request: EventOf<Type>;
  answer: (value: AnswerTo<QuestionEvent>) => void;
}

export function RequestCard({ request, respond }: RequestCardProps): ReactNode {
  const { run, isBusy, error } = useAction();
  const answer = (value: AnswerTo<QuestionEvent>): void => run(() => respond(request, value));
  return (
    <fieldset
      className="card request"
      aria-label="Question"
      disabled={isBusy}
      onClickCapture={dropSecondClick}
    >
      {request.type === "PERMISSION_REQUEST" && <Permission {...{ request, answer }} />}
      {request.type === "CLARIFICATION_REQUEST" && <Clarification {...{ request, answer }} />}
      {request.type === "CONTINUATION_REQUEST" && <Continuation {...{ request, answer }} />}
      <Problem error={error} />
    </fieldset>
  );
}

/** The next question may appear under the pointer between the two halves of a double click. */
function dropSecondClick(event: MouseEvent): void {
  if (event.detail < 2) return;
  event.preventDefault();
  event.stopPropagation();
}

function Permission({ request, answer }: QuestionProps<"PERMISSION_REQUEST">): ReactNode {
  return (
    <>
      <h2>
        <Icon name="shield" /> Allow <code>{request.functionName}</code>?
      </h2>
      {request.description && <p className="plain">{request.description}</p>}
      {request.arguments && <JsonTree value={request.arguments} />}
      <div className="row">
        <button className="primary" onClick={() => answer(true)}>
          Approve
        </button>
        <button onClick={() => answer(false)}>Deny</button>
        <button className="link" onClick={() => answer({ approved: true, choice: "allow_always" })}>
          Always allow in this session
        </button>
      </div>
    </>
  );
}

function Clarification({ request, answer }: QuestionProps<"CLARIFICATION_REQUEST">): ReactNode {
  const [text, setText] = useState("");
  function submit(event: SubmitEvent): void {
    event.preventDefault();
    answer(text);
  }
  return (
    <>
      <h2>{request.question}</h2>
      <form className="row" onSubmit={submit}>
        {request.options?.map((option, index) => (
          <button key={index} type="button" onClick={() => answer(option)}>
            {option}
          </button>
        ))}
        <input
          className="grow"
          aria-label="Your answer"
          placeholder="Your answer"
          required
          value={text}
          onChange={({ target }) => setText(target.value)}
        />
        <button className="primary">Answer</button>
      </form>
    </>
  );
}

function Continuation({ request, answer }: QuestionProps<"CONTINUATION_REQUEST">): ReactNode {
  return (
    <>
      <h2>The agent has reached its limit of {request.maxIterations} steps. Go on?</h2>
      <div className="row">
        <button className="primary" onClick={() => answer(true)}>
          Go on
        </button>
        <button onClick={() => answer(false)}>End here</button>
      </div>
    </>
  );
}
