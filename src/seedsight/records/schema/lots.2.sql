-- A void pass stays in the records, and counts in no total.
ALTER TABLE passes ADD COLUMN void INTEGER NOT NULL DEFAULT 0;
-- Somebody has accepted the clean bin in spite of this pass's alarms.
ALTER TABLE passes ADD COLUMN signed_off INTEGER NOT NULL DEFAULT 0;

-- What people changed after a pass, in the words that the report shows.
CREATE TABLE pass_changes (
    pass_id INTEGER NOT NULL REFERENCES passes,
    changed_at TEXT NOT NULL,
    description TEXT NOT NULL
);
CREATE INDEX changes_of_pass ON pass_changes (pass_id);

-- What the two kinds of kernel were called. Where they were not sorted by glow, the columns named for glow
-- hold the score, and those named for fluorescent kernels are of the kind to reject.
ALTER TABLE passes ADD COLUMN keep_name TEXT NOT NULL DEFAULT 'plain';
ALTER TABLE passes ADD COLUMN reject_name TEXT NOT NULL DEFAULT 'fluorescent';
ALTER TABLE passes ADD COLUMN by_glow INTEGER NOT NULL DEFAULT 1;
-- 1 for grey, or 3 for RGB with a byte for each.
ALTER TABLE kernel_pictures ADD COLUMN channels INTEGER NOT NULL DEFAULT 1;
