/** An agent's config for all sessions. A secret can be set here, but never read. */
import { type ReactNode, type SubmitEvent, useState } from "react";
import type { ConfigView, JsonValue } from "../../client/index.js";
import { preview } from "../lib/format.js";
import { useAction } from "../lib/use-action.js";
import { useLoad } from "../lib/use-load.js";
import { useShell } from "../shell/context.js";
import { Loaded, Problem } from "../ui/feedback.js";
import { Card } from "../ui/page.js";

type Setting = ConfigView["settings"][number];

export function Config({ agentId, version }: { agentId: string; version?: string }): ReactNode {
  const { client } = useShell();
  const loading = useLoad(() => client.getConfig(agentId), [version]);
  const save = (key: string, value: JsonValue): Promise<void> =>
    client.updateConfig(agentId, { [key]: value }).then(loading.reload);
  return (
    <Card title="Config">
      <Loaded from={loading}>
        {(config) => (
          <>
            <Problem error={config.problem ? { message: config.problem } : undefined} />
            {settingsOf(config).map((setting) => (
              <Field key={setting.key} setting={setting} config={config} save={save} />
            ))}
            <p className="muted">
              Settings are declared in <code>dormer.config.ts</code>. A change here applies from the
              next turn, in every session that has no value of its own.
            </p>
          </>
        )}
      </Loaded>
    </Card>
  );
}

/** A key that is not declared is edited as JSON. */
function settingsOf({ settings, effective }: ConfigView): Setting[] {
  const others = Object.keys(effective).filter((key) => !settings.some((s) => s.key === key));
  return [...settings, ...others.map((key): Setting => ({ key, type: "json" }))];
}

interface FieldProps {
  setting: Setting;
  config: ConfigView;
  save: (key: string, value: JsonValue) => Promise<void>;
}

function Field({ setting, config, save }: FieldProps): ReactNode {
  const { key, type, description } = setting;
  const [draft, setDraft] = useState<string>();
  const { run, isBusy, error } = useAction();
  const isSet = Object.hasOwn(config.values, key) || config.secrets.includes(key);
  const value = config.effective[key];
  const stored = type === "string" && typeof value === "string" ? value : preview(value, Infinity);

  function store(read: () => JsonValue): void {
    run(async () => {
      await save(key, read());
      setDraft(undefined);
    });
  }

  function submit(event: SubmitEvent): void {
    event.preventDefault();
    if (draft !== undefined) store(() => parse(draft, setting));
  }

  return (
    <form className="setting" aria-label={key} onSubmit={submit}>
      <div>
        <code>{key}</code> <b className="badge">{type}</b>
        <p className="muted">{description}</p>
      </div>
      <div className="row">
        <input
          className="grow"
          aria-label={key}
          type={type === "secret" ? "password" : "text"}
          autoComplete={type === "secret" ? "new-password" : "off"}
          placeholder={isSet && type === "secret" ? "Set, and hidden" : "Not set"}
          value={draft ?? stored}
          onChange={({ target }) => setDraft(target.value)}
        />
        <button className="primary" disabled={isBusy || draft === undefined}>
          Save
        </button>
        <button type="button" disabled={isBusy || !isSet} onClick={() => store(() => null)}>
          Reset
        </button>
      </div>
      <Problem error={error} />
    </form>
  );
}

function parse(text: string, { key, type }: Setting): JsonValue {
  if (type === "string" || type === "secret") return text;
  try {
    return JSON.parse(text) as JsonValue;
  } catch {
    const wanted = { number: "a number", boolean: "true or false", json: "JSON" }[type];
    throw new Error(`Write ${key} as ${wanted}.`);
  }
}
