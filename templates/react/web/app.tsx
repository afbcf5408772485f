import { requestIdOf, type ConversationMessage } from "dormer/client";
import { useAgent, type UseAgentOptions } from "dormer/react";
import { memo, useState, type SubmitEvent } from "react";
import type { Todos } from "../src/index.js";

export function App(options: UseAgentOptions) {
  const { messages, state, status, requests, error, send, stop, respond } =
    useAgent<Todos>(options);
  const [text, setText] = useState("");
  const [problem, setProblem] = useState<string>();
  const report = (failure: Error) => setProblem(failure.message);

  function submit(event: SubmitEvent) {
    event.preventDefault();
    setProblem(undefined);
    send(text).then(() => setText((now) => (now === text ? "" : now)), report);
  }

  return (
    <main>
      <h1>To do</h1>
      <ul>
        {state?.items.map((item, index) => (
          <li key={index}>{item}</li>
        ))}
      </ul>
      {status === "loading" && <p>Connecting. Is `npx dormer dev` running?</p>}
      {messages.map((message) => (
        <Message key={message.id} message={message} />
      ))}
      {requests
        .filter((request) => request.type === "PERMISSION_REQUEST")
        .map((request) => (
          <p key={requestIdOf(request)}>
            {request.description}{" "}
            <button onClick={() => respond(request, true).catch(report)}>Yes</button>{" "}
            <button onClick={() => respond(request, false).catch(report)}>No</button>
          </p>
        ))}
      <p role="alert">{problem ?? error?.message}</p>
      <form onSubmit={submit}>
        <input
          aria-label="Message"
          required
          value={text}
          onChange={(event) => setText(event.target.value)}
        />
        <button>Send</button>
        <button type="button" disabled={status !== "running"} onClick={() => stop().catch(report)}>
          Stop
        </button>
      </form>
    </main>
  );
}

/** With `memo`, a streamed token renders only the message that it belongs to. */
const Message = memo(({ message }: { message: ConversationMessage }) => (
  <p className={message.role}>{message.text}</p>
));
