/** Messages in groups, so that neither React nor the browser visits each of them for a token. */
import { type ReactNode, memo, useState } from "react";
import type { ConversationMessage } from "../../client/index.js";
import { type Alternatives, START } from "./alternatives.js";
import { Message } from "./message.js";

const GROUP_SIZE = 50;

interface MessageListProps {
  messages: readonly ConversationMessage[];
  hasEarlier: boolean;
  alternativesAfter: Map<string, Alternatives>;
}

export function MessageList({
  messages,
  hasEarlier,
  alternativesAfter,
}: MessageListProps): ReactNode {
  // Groups are counted from this message, so that loading earlier ones regroups nothing.
  const [anchorId, setAnchorId] = useState(messages[0]?.id);
  const found = messages.findIndex(({ id }) => id === anchorId);
  if (found < 0 && messages.length > 0) setAnchorId(messages[0]!.id);
  const anchor = Math.max(0, found);
  const beforeFirst = hasEarlier ? undefined : START;

  const groups: ReactNode[] = [];
  const first = anchor - Math.ceil(anchor / GROUP_SIZE) * GROUP_SIZE;
  for (let start = first; start < messages.length; start += GROUP_SIZE) {
    groups.push(
      <Group
        key={start - anchor}
        messages={messages.slice(Math.max(0, start), start + GROUP_SIZE)}
        previousId={messages[start - 1]?.id ?? beforeFirst}
        alternativesAfter={alternativesAfter}
      />,
    );
  }
  return groups;
}

interface GroupProps extends Omit<MessageListProps, "hasEarlier"> {
  previousId: string | undefined;
}

const Group = memo(function Group({
  messages,
  previousId,
  alternativesAfter,
}: GroupProps): ReactNode {
  return (
    <div className="message-group">
      {messages.map((message, index) => {
        const previous = messages[index - 1]?.id ?? previousId;
        const alternatives = previous === undefined ? undefined : alternativesAfter.get(previous);
        return <Message key={message.id} message={message} alternatives={alternatives} />;
      })}
    </div>
  );
}, isSameGroup);

function isSameGroup(before: GroupProps, after: GroupProps): boolean {
  return (
    before.previousId === after.previousId &&
    before.alternativesAfter === after.alternativesAfter &&
    before.messages.length === after.messages.length &&
    before.messages.every((message, index) => message === after.messages[index])
  );
}
