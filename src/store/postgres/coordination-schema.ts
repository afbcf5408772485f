/**
 * What the nodes need to work together. None of it is anyone's data, so it is unlogged and costs no
 * sync. A crash of the database empties it, and every node then joins again under a new id.
 */
export const COORDINATION_SCHEMA = `
CREATE UNLOGGED TABLE nodes (
  id text PRIMARY KEY,
  expires_at timestamptz NOT NULL,
  connection_name text,
  secret_check text
);

-- Which node looks after each session and shared cubby that is in use.
CREATE UNLOGGED TABLE leases (
  name text PRIMARY KEY,
  node text NOT NULL REFERENCES nodes ON DELETE CASCADE,
  serial bigint NOT NULL
);
CREATE INDEX leases_by_node ON leases (node);

CREATE UNLOGGED TABLE mail (
  recipient text NOT NULL,
  sender text NOT NULL,
  serial bigint NOT NULL,
  body bytea NOT NULL,
  is_collected boolean NOT NULL DEFAULT false,
  PRIMARY KEY (recipient, sender, serial)
);

-- The live streams that are open on each node.
CREATE UNLOGGED TABLE watchers (
  node text NOT NULL REFERENCES nodes ON DELETE CASCADE,
  id bigint NOT NULL,
  lease text NOT NULL,
  branch_key text NOT NULL,
  responder text,
  tools text,
  since timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (node, id)
);
CREATE INDEX watchers_by_lease ON watchers (lease);
`;
