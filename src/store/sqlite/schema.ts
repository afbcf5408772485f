/** Raised by any change to these tables or to the layout of a tail row. */
export const FORMAT_VERSION = 1;

/** "Dorm" in ASCII. */
export const APPLICATION_ID = 0x446f726d;

/**
 * `ref` is a row's number, by which other tables point to it. Those of sessions and branches are
 * never reused, because the tail and memory may still name a deleted one. Names are `quote`d.
 */
export const SCHEMA = `
CREATE TABLE sessions (
  ref INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE,
  user_id TEXT NOT NULL,
  created_at REAL NOT NULL,
  last_activity REAL NOT NULL,
  metadata TEXT NOT NULL
) STRICT;

-- The times are repeated here so that a search reads its matches already in order.
CREATE TABLE session_terms (
  session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
  term TEXT NOT NULL,
  created_at REAL NOT NULL,
  last_activity REAL NOT NULL,
  PRIMARY KEY (session, term)
) STRICT, WITHOUT ROWID;
CREATE INDEX terms_by_creation ON session_terms (term, created_at, session);
CREATE INDEX terms_by_activity ON session_terms (term, last_activity, session);

CREATE TABLE grants (
  session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
  name TEXT NOT NULL,
  allowed INTEGER NOT NULL,
  PRIMARY KEY (session, name)
) STRICT, WITHOUT ROWID;

-- Without a session, a value is the server's.
CREATE TABLE named_values (
  session INTEGER REFERENCES sessions ON DELETE CASCADE,
  name TEXT NOT NULL,
  value TEXT NOT NULL,
  UNIQUE (session, name)
) STRICT;

-- Without a key and a session, a branch is garbage.
CREATE TABLE branches (
  ref INTEGER PRIMARY KEY AUTOINCREMENT,
  key TEXT UNIQUE,
  session INTEGER REFERENCES sessions ON DELETE CASCADE,
  id TEXT NOT NULL,
  created_at REAL NOT NULL,
  last_activity REAL NOT NULL,
  message_count INTEGER NOT NULL,
  wake_at REAL,
  pinned_bundle TEXT,
  first_position INTEGER NOT NULL,
  position INTEGER NOT NULL,
  sequence INTEGER NOT NULL,
  journal_length INTEGER NOT NULL DEFAULT 0,
  -- The last tail row whose append to this branch has been folded.
  tail_row INTEGER NOT NULL DEFAULT 0,
  details TEXT NOT NULL,
  UNIQUE (session, id)
) STRICT;
CREATE INDEX branches_by_wake ON branches (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX branches_by_bundle ON branches (pinned_bundle) WHERE pinned_bundle IS NOT NULL;

-- Each of these is a slot, which holds part of a commit.
CREATE TABLE tail (ref INTEGER PRIMARY KEY, body BLOB NOT NULL) STRICT;

CREATE TABLE segments (
  branch INTEGER NOT NULL REFERENCES branches ON DELETE CASCADE,
  position INTEGER NOT NULL,
  sequence INTEGER NOT NULL,
  size INTEGER NOT NULL,
  compressed BLOB NOT NULL,
  UNIQUE (branch, position)
) STRICT;
CREATE INDEX segments_by_sequence ON segments (branch, sequence, position);

CREATE TABLE marks (
  branch INTEGER NOT NULL REFERENCES branches ON DELETE CASCADE,
  name TEXT NOT NULL,
  value TEXT NOT NULL,
  PRIMARY KEY (branch, name)
) STRICT, WITHOUT ROWID;

CREATE TABLE journals (
  branch INTEGER NOT NULL REFERENCES branches ON DELETE CASCADE,
  start INTEGER NOT NULL,
  line_count INTEGER NOT NULL,
  lines BLOB NOT NULL,
  UNIQUE (branch, start)
) STRICT;

CREATE TABLE snapshots (
  branch INTEGER NOT NULL REFERENCES branches ON DELETE CASCADE,
  position INTEGER NOT NULL,
  sequence INTEGER NOT NULL,
  size INTEGER NOT NULL,
  compressed BLOB NOT NULL,
  UNIQUE (branch, position)
) STRICT;

CREATE TABLE page_versions (
  ref INTEGER PRIMARY KEY,
  branch INTEGER NOT NULL REFERENCES branches ON DELETE CASCADE,
  cubby TEXT NOT NULL,
  page INTEGER NOT NULL,
  position INTEGER NOT NULL,
  deflated BLOB NOT NULL,
  UNIQUE (branch, cubby, page, position)
) STRICT;

-- The branch's page versions after this position await their commit.
CREATE TABLE staged_pages (
  branch INTEGER PRIMARY KEY REFERENCES branches ON DELETE CASCADE,
  after INTEGER NOT NULL
) STRICT;

-- Without an id, a blob awaits its commit or is garbage. An id without quotes names a long text.
CREATE TABLE blobs (
  ref INTEGER PRIMARY KEY AUTOINCREMENT,
  branch INTEGER NOT NULL REFERENCES branches ON DELETE CASCADE,
  id TEXT,
  size INTEGER NOT NULL,
  UNIQUE (branch, id)
) STRICT;
CREATE INDEX unnamed_blobs ON blobs (branch) WHERE id IS NULL;

CREATE TABLE blob_parts (
  branch INTEGER NOT NULL REFERENCES branches ON DELETE CASCADE,
  blob INTEGER NOT NULL,
  part INTEGER NOT NULL,
  bytes BLOB NOT NULL,
  UNIQUE (branch, blob, part)
) STRICT;

-- Without a name, it holds pages that await their commit, or their merge, or are garbage.
CREATE TABLE shared_cubbies (
  ref INTEGER PRIMARY KEY,
  name TEXT UNIQUE,
  user_id TEXT,
  state TEXT NOT NULL,
  merges_into INTEGER REFERENCES shared_cubbies ON DELETE SET NULL
) STRICT;
CREATE INDEX merging_cubbies ON shared_cubbies (merges_into) WHERE merges_into IS NOT NULL;
CREATE INDEX shared_cubbies_by_user ON shared_cubbies (user_id) WHERE user_id IS NOT NULL;

CREATE TABLE shared_pages (
  cubby INTEGER NOT NULL REFERENCES shared_cubbies ON DELETE CASCADE,
  page INTEGER NOT NULL,
  deflated BLOB NOT NULL,
  UNIQUE (cubby, page)
) STRICT;

CREATE TABLE receipts (
  branch INTEGER NOT NULL REFERENCES branches ON DELETE CASCADE,
  cubby INTEGER NOT NULL REFERENCES shared_cubbies ON DELETE CASCADE,
  call TEXT NOT NULL,
  scope TEXT NOT NULL,
  result TEXT NOT NULL,
  UNIQUE (branch, cubby, call)
) STRICT;
CREATE INDEX receipts_by_scope ON receipts (branch, cubby, scope);

CREATE TABLE reviews (
  ref INTEGER PRIMARY KEY,
  id TEXT NOT NULL UNIQUE,
  branch INTEGER NOT NULL REFERENCES branches ON DELETE CASCADE,
  role TEXT NOT NULL,
  created_at TEXT NOT NULL,
  is_open INTEGER NOT NULL DEFAULT 1,
  request TEXT NOT NULL
) STRICT;
CREATE INDEX reviews_by_branch ON reviews (branch);
CREATE INDEX open_reviews ON reviews (created_at) WHERE is_open;
CREATE INDEX open_reviews_by_role ON reviews (role, created_at) WHERE is_open;

CREATE TABLE usage (
  ref INTEGER PRIMARY KEY,
  id TEXT NOT NULL UNIQUE,
  time REAL NOT NULL,
  agent_id TEXT NOT NULL,
  user_id TEXT NOT NULL,
  session_id TEXT NOT NULL,
  model TEXT NOT NULL,
  input_tokens REAL NOT NULL,
  output_tokens REAL NOT NULL,
  cost REAL,
  estimated INTEGER NOT NULL,
  charged_tokens REAL NOT NULL,
  charged_cost REAL NOT NULL,
  record TEXT NOT NULL
) STRICT;
CREATE INDEX usage_by_time ON usage (time);
CREATE INDEX usage_by_user ON usage (user_id, time, charged_tokens, charged_cost);
CREATE INDEX usage_by_session ON usage (session_id, time);

CREATE TABLE scores (
  ref INTEGER PRIMARY KEY,
  branch INTEGER NOT NULL REFERENCES branches ON DELETE CASCADE,
  turn INTEGER NOT NULL,
  time REAL NOT NULL,
  evaluator TEXT NOT NULL,
  version TEXT NOT NULL,
  agent TEXT NOT NULL,
  value REAL,
  passed INTEGER,
  judge_ms REAL,
  judge_cost REAL,
  record TEXT NOT NULL
) STRICT;
CREATE INDEX scores_by_branch ON scores (branch);
CREATE INDEX scores_by_evaluator ON scores (evaluator, time);

CREATE TABLE tool_calls (
  branch INTEGER NOT NULL REFERENCES branches ON DELETE CASCADE,
  time REAL NOT NULL,
  name TEXT NOT NULL,
  denied INTEGER NOT NULL
) STRICT;
CREATE INDEX tool_calls_by_branch ON tool_calls (branch);
CREATE INDEX tool_calls_by_time ON tool_calls (time);

CREATE TABLE bundles (hash TEXT NOT NULL UNIQUE, bundle TEXT NOT NULL) STRICT;
`;
