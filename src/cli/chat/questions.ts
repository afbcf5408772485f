/** How each kind of question is put, and what a typed line means as its answer. */
import type { AnswerTo, QuestionEvent } from "../../client/index.js";

const YES = /^y(es)?$/i;
const PLAIN_NO = /^(no?)?$/i;

export function questionText(question: QuestionEvent): string {
  switch (question.type) {
    case "PERMISSION_REQUEST": {
      const { description, functionName, arguments: args } = question;
      const call = `${functionName}(${args ? JSON.stringify(args) : ""})`;
      return [description, `Allow ${call}?`].filter(Boolean).join("\n");
    }
    case "CONTINUATION_REQUEST":
      return `This is step ${question.currentIteration} of ${question.maxIterations}. Go on?`;
    case "CLARIFICATION_REQUEST": {
      const options = (question.options ?? []).map((option, index) => `  ${index + 1}) ${option}`);
      return [question.question, ...options].join("\n");
    }
  }
}

export function promptFor(question: QuestionEvent): string {
  return question.type === "CLARIFICATION_REQUEST" ? "answer> " : "y/N> ";
}

/** Only a plain yes approves. Gives `undefined` if the line is no answer at all. */
export function answerTo(
  question: QuestionEvent,
  line: string,
): AnswerTo<QuestionEvent> | undefined {
  const text = line.trim();
  switch (question.type) {
    case "PERMISSION_REQUEST":
      return YES.test(text) || (PLAIN_NO.test(text) ? false : { approved: false, reason: text });
    case "CONTINUATION_REQUEST":
      return YES.test(text);
    case "CLARIFICATION_REQUEST": {
      const { options = [] } = question;
      const isPosition = /^\d+$/.test(text) && !options.includes(text);
      return (isPosition ? options[Number(text) - 1] : undefined) ?? (text || undefined);
    }
  }
}
