import { type ReactNode, useState } from "react";
import type { ReviewRequest } from "../../client/index.js";
import { formatDate } from "../lib/format.js";
import { href } from "../lib/route.js";
import { useAction } from "../lib/use-action.js";
import { useLoad } from "../lib/use-load.js";
import { useShell } from "../shell/context.js";
import { Empty, Loaded, Problem } from "../ui/feedback.js";
import { JsonTree } from "../ui/json-tree.js";
import { Page } from "../ui/page.js";

export function ReviewsPage(): ReactNode {
  const { client, agents } = useShell();
  // `agents` is new after each refresh of the shell.
  const loading = useLoad(() => client.listRequests(), [agents]);
  return (
    <Page title="Reviews">
      <Loaded from={loading}>
        {(reviews) =>
          reviews.length > 0 ? (
            reviews.map((review) => <Review key={review.requestId} review={review} />)
          ) : (
            <Empty icon="shield" title="Nothing waits for a decision">
              What an agent asks of staff with <code>ctx.requestReview</code> appears here.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

function Review({ review }: { review: ReviewRequest }): ReactNode {
  const { agentId: agent, sessionId: session, branchId: branch } = review;
  const { client, refresh } = useShell();
  const [reason, setReason] = useState("");
  const { run, isBusy, error } = useAction();

  function decide(approved: boolean): void {
    run(async () => {
      const decision = { approved, reason: reason || undefined };
      const { accepted } = await client.decideReview(review.requestId, decision);
      if (!accepted) throw new Error("Too late: this review was already decided, or has expired.");
      refresh();
    });
  }

  return (
    <fieldset className="card" aria-label={review.name} disabled={isBusy}>
      <div className="row">
        <h2>{review.name}</h2>
        <b className="badge">{review.role}</b>
        <span className="muted grow">Expires {formatDate(review.expiresAt)}</span>
        <a href={href("chat", { agent, session, branch })}>Open the chat with {agent}</a>
      </div>
      {review.description && <p className="plain">{review.description}</p>}
      {review.arguments && <JsonTree value={review.arguments} />}
      <div className="row">
        <input
          className="grow"
          aria-label="Reason"
          placeholder="Reason (optional)"
          value={reason}
          onChange={({ target }) => setReason(target.value)}
        />
        <button onClick={() => decide(false)}>Deny</button>
        <button className="primary" onClick={() => decide(true)}>
          Approve
        </button>
      </div>
      <Problem error={error} />
    </fieldset>
  );
}
