import { OperatorClient } from "../../operator/index.js";

/** The server is wherever this page came from, which may be under a proxy's path. */
export function connect(key: string | undefined, onRefused?: () => void): OperatorClient {
  return new OperatorClient({
    baseUrl: location.origin + location.pathname,
    token: key,
    async fetch(url, init) {
      const response = await fetch(url, init);
      if (response.status === 401) onRefused?.();
      return response;
    },
  });
}
