import { type ReactNode, type SubmitEvent, useState } from "react";
import type { AgentError } from "../../client/index.js";
import { useAction } from "../lib/use-action.js";
import { Problem } from "../ui/feedback.js";
import { connect } from "./connect.js";

export function SignIn({ onAccepted }: { onAccepted: (key: string) => void }): ReactNode {
  const [text, setText] = useState("");
  const { run, isBusy, error } = useAction();

  function submit(event: SubmitEvent): void {
    event.preventDefault();
    const key = text.trim();
    run(async () => {
      await requireOperator(key);
      onAccepted(key);
    });
  }

  return (
    <main className="centered">
      <form className="card sign-in" onSubmit={submit}>
        <img src="console/icon.svg" alt="" width="40" height="40" />
        <h1>Sign in to Dormer</h1>
        <label>
          Operator key
          <input
            type="password"
            autoComplete="current-password"
            autoFocus
            required
            value={text}
            onChange={(event) => setText(event.target.value)}
          />
        </label>
        <Problem error={error} />
        <button className="primary" disabled={isBusy}>
          Sign in
        </button>
        <p className="muted">
          Use <code>DORMER_ADMIN_KEY</code>, the key that the server made at its first start, or one
          from <code>dormer keys</code>. It is kept for this tab only.
        </p>
      </form>
    </main>
  );
}

/** Only a full operator key may read the logs. */
async function requireOperator(key: string): Promise<void> {
  await connect(key)
    .getLogs({ limit: 0 })
    .catch((error: AgentError) => {
      if (error.isUnauthorized()) throw new Error("This server does not know that key.");
      throw error.isForbidden() ? new Error("The console needs a full operator key.") : error;
    });
}
