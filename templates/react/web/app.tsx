import { requestIdOf, type ConversationMessage, type EventOf } from "dormer/client";
import { useAgent, type UseAgentOptions } from "dormer/react";
import { memo, useState, type MouseEvent, type SubmitEvent } from "react";
import type { Todos } from "../src/index.js";

export function App(options: UseAgentOptions) {
  const { messages, state, status, requests, error, connection, send, stop, respond } =
    useAgent<Todos>(options);
  const [text, setText] = useState("");
  const [problem, setProblem] = useState<string>();
  const report = (failure: Error) => setProblem(failure.message);

  function submit(event: SubmitEvent) {
    event.preventDefault();
    setProblem(undefined);
    setText("");
    send(text).catch((failure: Error) => {
      setText((since) => since || text);
      report(failure);
    });
  }

  /** The next question may appear under the pointer between the two halves of a double click. */
  function answer(click: MouseEvent, request: EventOf<"PERMISSION_REQUEST">, approved: boolean) {
    if (click.detail < 2) respond(request, approved).catch(report);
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
      {connection === "reconnecting" && <p>Reconnecting. What you send will follow.</p>}
      {messages.map((message) => (
        <Message key={message.id} message={message} />
      ))}
      {requests
        .filter((request) => request.type === "PERMISSION_REQUEST")
        .map((request) => (
          <p key={requestIdOf(request)}>
            {request.description}{" "}
            <button onClick={(click) => answer(click, request, true)}>Yes</button>{" "}
            <button onClick={(click) => answer(click, request, false)}>No</button>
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
