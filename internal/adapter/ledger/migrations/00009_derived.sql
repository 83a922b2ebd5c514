-- +goose Up
-- These four tables hold nothing of their own. derived.go keeps them in the transaction that writes a record, and
-- migration 10 fills them from the records that exist. A key is a hash: text can be too long for an index.

CREATE TABLE resources (
    -- A key of the record, the resource's ID and name, and all that a filter looks at. The ID alone is not unique: a
    -- renamed Target keeps its terminated resource, and a new Target may take the old name.
    line        BIGINT NOT NULL PRIMARY KEY,
    project     TEXT NOT NULL,
    environment TEXT NOT NULL,
    target      TEXT NOT NULL,
    -- JSON: the resource as the API shows it.
    body        TEXT NOT NULL
);

CREATE INDEX resources_by_target ON resources (project, environment, target);

-- A resource has a row for every filter that chooses it, so a page is one range of this table, whichever filters it
-- combines. An index for each field would still pass over the resources that fit only some of them.
CREATE TABLE listings (
    filter_key  BIGINT NOT NULL,
    id          BIGINT NOT NULL,
    line        BIGINT NOT NULL,
    PRIMARY KEY (filter_key, id, line)
);

-- The resources that are not terminated. Each environment has rows of its own, so that its writers wait for no other's.
CREATE TABLE resource_counts (
    project        TEXT NOT NULL,
    environment    TEXT NOT NULL,
    type           TEXT NOT NULL,
    external_state TEXT NOT NULL,
    resources      BIGINT NOT NULL,
    PRIMARY KEY (project, environment, type, external_state)
);

-- What a record is searched by: a key of each of its state keys, of its state's location, and of each host or service that it changed.
CREATE TABLE mentions (
    project     TEXT NOT NULL,
    environment TEXT NOT NULL,
    target      TEXT NOT NULL,
    mention     BIGINT NOT NULL,
    PRIMARY KEY (project, environment, target, mention)
);

CREATE INDEX mentions_by_key ON mentions (mention, project, environment, target);
CREATE INDEX records_by_target ON records (project, target, environment);
CREATE INDEX attempts_by_target ON attempts (project, environment, target, ended_at);
CREATE INDEX executions_by_work ON executions (project, environment, work, started_at);
