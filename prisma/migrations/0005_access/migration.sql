-- Who may use the console and the API. Only the home database's copies of these tables hold rows.
-- better-auth prescribes the columns of people, sessions, accounts and verifications.
CREATE TABLE outdeck.people (
  id text PRIMARY KEY,
  email text NOT NULL UNIQUE,
  name text NOT NULL,
  role text NOT NULL CHECK (role IN ('viewer', 'operator', 'admin')),
  -- An admin vouches for the address, which lets single sign-on find the person by it.
  email_verified boolean NOT NULL DEFAULT true,
  image text,
  signed_in_at timestamptz,
  created_at timestamptz NOT NULL DEFAULT now(),
  updated_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE outdeck.sessions (
  id text PRIMARY KEY,
  person_id text NOT NULL REFERENCES outdeck.people ON DELETE CASCADE ON UPDATE CASCADE,
  token text NOT NULL UNIQUE,
  ip_address text,
  user_agent text,
  expires_at timestamptz NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now(),
  updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX sessions_person_id_idx ON outdeck.sessions (person_id);

-- A way for a person to prove who they are: a password's hash, or a subject at the identity provider.
CREATE TABLE outdeck.accounts (
  id text PRIMARY KEY,
  person_id text NOT NULL REFERENCES outdeck.people ON DELETE CASCADE ON UPDATE CASCADE,
  provider_id text NOT NULL,
  account_id text NOT NULL,
  password text,
  access_token text,
  refresh_token text,
  id_token text,
  access_token_expires_at timestamptz,
  refresh_token_expires_at timestamptz,
  scope text,
  created_at timestamptz NOT NULL DEFAULT now(),
  updated_at timestamptz NOT NULL DEFAULT now(),
  UNIQUE (provider_id, account_id)
);
CREATE INDEX accounts_person_id_idx ON outdeck.accounts (person_id);

-- The state of single sign-ons under way.
CREATE TABLE outdeck.verifications (
  id text PRIMARY KEY,
  identifier text NOT NULL,
  value text NOT NULL,
  expires_at timestamptz NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now(),
  updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX verifications_identifier_idx ON outdeck.verifications (identifier);

-- A link without a person makes the first admin.
CREATE TABLE outdeck.sign_in_links (
  digest text PRIMARY KEY,
  person_id text REFERENCES outdeck.people ON DELETE CASCADE ON UPDATE CASCADE,
  expires_at timestamptz NOT NULL
);

-- Attempts to sign in, per account and per address, until the window ends.
CREATE TABLE outdeck.sign_in_attempts (
  subject text PRIMARY KEY,
  attempts integer NOT NULL,
  expires_at timestamptz NOT NULL
);
CREATE INDEX sign_in_attempts_expires_at_idx ON outdeck.sign_in_attempts (expires_at);

-- A token made by a person ends with that person, and never outranks them.
CREATE TABLE outdeck.tokens (
  id serial PRIMARY KEY,
  name text NOT NULL,
  role text NOT NULL CHECK (role IN ('viewer', 'operator', 'admin')),
  digest text NOT NULL UNIQUE,
  hint text NOT NULL,
  owner_id text REFERENCES outdeck.people ON DELETE CASCADE ON UPDATE CASCADE,
  created_by text NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now(),
  expires_at timestamptz NOT NULL,
  used_at timestamptz
);
