/** Asks for a key if the server wants one. It is kept for this tab only, and never in a URL. */
import { type ReactNode, useMemo, useState } from "react";
import { connect } from "./connect.js";
import { Layout } from "./layout.js";
import { SignIn } from "./sign-in.js";

const KEY = "dormer.key";

export function App(): ReactNode {
  const [key, setKey] = useState(sessionStorage.getItem(KEY) ?? undefined);
  const [isSignedOut, setSignedOut] = useState(false);

  function signIn(given: string): void {
    sessionStorage.setItem(KEY, given);
    setKey(given);
    setSignedOut(false);
  }

  function signOut(): void {
    sessionStorage.removeItem(KEY);
    setKey(undefined);
    setSignedOut(true);
  }

  const client = useMemo(() => connect(key, signOut), [key]);
  if (isSignedOut) return <SignIn onAccepted={signIn} />;
  return <Layout client={client} signOut={key ? signOut : undefined} />;
}
