-- How long a job may stay unfinished before a finding opens. Null for the default.
ALTER TABLE outdeck.queues ADD finish_within_seconds integer;
