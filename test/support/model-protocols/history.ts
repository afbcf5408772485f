/**
 * Each protocol reads its request into one flat list of parts, `{ role, type, … }`. The rules here
 * are those of the strictest provider.
 */

export const signatureOf = (reasoning) => `signed:${reasoning}`;

/** As a model streams it: a word at a time. */
export const piecesOf = (text = "") => text.match(/\s*\S+\s*|\s+/g) ?? [];

export function historyProblem(parts) {
  const conversation = parts.slice(parts.findIndex(({ role }) => role !== "system"));
  if (conversation[0]?.role !== "user") return "The first message must be the user's.";
  if (conversation.at(-1).role === "assistant") return "The last message is the assistant's.";

  const seen = new Set();
  const unanswered = new Set();
  let previous;
  for (const part of conversation) {
    const problem = partProblem(part);
    if (problem) return problem;
    const continuesCalls = part.role === "assistant" && previous?.role === "assistant";
    if (part.type === "result") {
      if (!unanswered.delete(part.id)) return `The result ${part.id} follows no call.`;
    } else if (unanswered.size > 0 && !continuesCalls) {
      break;
    } else if (part.type === "call") {
      if (seen.has(part.id)) return `The call id ${part.id} is repeated.`;
      seen.add(part.id);
      unanswered.add(part.id);
    }
    previous = part;
  }
  if (unanswered.size > 0) return `No result follows the calls ${[...unanswered]}.`;
}

function partProblem({ role, type, text, id, name, args, signature }) {
  if (role === "system") return "A system message comes after the start.";
  if (/\p{Cs}/u.test(text ?? "")) return "A text has half of a surrogate pair.";
  if (type === "text" && text.trim() === "") return "A message or text is empty.";
  if (type === "reasoning" && signature !== signatureOf(text)) return "A signature is invalid.";
  if (type !== "call") return undefined;
  if (!/^[\w-]{1,40}$/.test(id) || !/^[\w-]{1,64}$/.test(name)) return "A call is badly named.";
  if (args?.constructor !== Object) return "A call's arguments are not an object.";
}

/** For tests to compare, such as `user: Hello` or `call: add {"a":1}`. */
export function linesOf(parts) {
  return parts.map(({ role, type, text, name, args }) => {
    if (type === "call") return `call: ${name} ${JSON.stringify(args)}`;
    return `${type === "text" ? role : type}: ${text}`;
  });
}
