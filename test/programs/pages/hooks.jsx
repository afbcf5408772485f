/** A page that lets a test call the hook, change its options, and count its renders. */
import { StrictMode, memo } from "react";
import { createRoot } from "react-dom/client";
import { AgentClient } from "../../../src/client/index.js";
import { useAgent } from "../../../src/react/index.js";

const page = globalThis;
const root = createRoot(page.document.body.appendChild(page.document.createElement("div")));
page.client = new AgentClient(page.location.hash.slice(1));
page.renders = [];

const Row = memo(({ message }) => {
  page.renders.push(message.id);
  return <p>{message.text}</p>;
});

function Chat(options) {
  page.agent = useAgent({ client: page.client, agentId: "agent", ...options });
  return page.agent.messages.map((message) => <Row key={message.id} message={message} />);
}

page.show = (options) => root.render(<StrictMode>{options && <Chat {...options} />}</StrictMode>);
