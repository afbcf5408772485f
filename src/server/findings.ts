/** What one of the doctor's checks found. */
export interface Finding {
  check: string;
  status: "ok" | "warning" | "fault";
  detail: string;
  /** For all but `ok`. */
  remedy?: string;
}

export function ok(check: string, detail: string): Finding {
  return { check, status: "ok", detail };
}

export function warning(check: string, detail: string, remedy: string): Finding {
  return { check, status: "warning", detail, remedy };
}

export function fault(check: string, detail: string, remedy: string): Finding {
  return { check, status: "fault", detail, remedy };
}
