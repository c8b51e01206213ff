-- Version 1 of a site's database. Times are Unix seconds.

-- The ordered columns of a packed record: JSON of [name, is_text].
CREATE TABLE layouts (id INTEGER PRIMARY KEY, columns TEXT NOT NULL UNIQUE);

-- Every model that the site has seen. Its file is in models/. Version 0 stands for no model.
CREATE TABLE models (
    version INTEGER PRIMARY KEY,
    sha256 TEXT NOT NULL UNIQUE,
    file TEXT NOT NULL,
    added REAL NOT NULL,
    classes TEXT NOT NULL,            -- JSON list
    normal TEXT,                      -- the class that is no attack
    notes TEXT NOT NULL DEFAULT '{}', -- JSON: where it came from, and how it scored
    training TEXT NOT NULL DEFAULT '{}'  -- JSON: what its file says of its training
);

CREATE TABLE boards (
    node INTEGER PRIMARY KEY,
    role TEXT NOT NULL CHECK (role IN ('head', 'member', 'relay')),
    name TEXT,
    head INTEGER,                          -- a member's head
    x REAL,
    y REAL,
    options TEXT NOT NULL DEFAULT '{}',    -- JSON, from the inventory
    generation INTEGER NOT NULL DEFAULT 1, -- rises when the board's keys must change
    term INTEGER NOT NULL DEFAULT 1,       -- rises when a member's head, or its key for the head, changes
    roster INTEGER NOT NULL DEFAULT 1,     -- rises when a head's members change
    revoked REAL,
    unique_id TEXT UNIQUE,
    kind TEXT,                             -- the type of board
    arch TEXT,
    backend TEXT,                          -- if `flash` was told to force one
    layout INTEGER REFERENCES layouts,
    model INTEGER,                         -- the version that a head was last known to run
    flashed REAL
);
CREATE INDEX boards_by_head ON boards (head);

-- Members that have moved away from a head, which tells them so if it still hears them.
CREATE TABLE departures (head INTEGER, node INTEGER, PRIMARY KEY (head, node)) WITHOUT ROWID;

-- What the sink knows of each running head.
CREATE TABLE heads (
    node INTEGER PRIMARY KEY,
    boot INTEGER NOT NULL DEFAULT 0,      -- with sequence: the newest frame, against replays
    sequence INTEGER NOT NULL DEFAULT 0,
    heard REAL,
    health TEXT,                          -- JSON of protocol.HEALTH
    health_time REAL,
    health_boot INTEGER
);

-- The newest parcel stored from each lane, as boot << 32 | number.
CREATE TABLE marks (head INTEGER, lane INTEGER, mark INTEGER NOT NULL, PRIMARY KEY (head, lane)) WITHOUT ROWID;

-- For each boot of a head: the time, less the head's age.
CREATE TABLE anchors (
    head INTEGER, boot INTEGER, offset REAL NOT NULL, measured REAL NOT NULL, PRIMARY KEY (head, boot)
) WITHOUT ROWID;

CREATE TABLE boots (id INTEGER PRIMARY KEY, head INTEGER NOT NULL, time REAL NOT NULL, cause TEXT NOT NULL, fault TEXT);
CREATE INDEX boots_by_head ON boots (head, id);

-- Situation elements: each window's size, its verdicts by class, and the nodes involved.
CREATE TABLE windows (
    head INTEGER NOT NULL, time REAL NOT NULL, model INTEGER NOT NULL,
    seconds INTEGER NOT NULL, records INTEGER NOT NULL,
    margins INTEGER NOT NULL  -- their sum, in 256ths
);
CREATE INDEX windows_by_head ON windows (head, time);

CREATE TABLE counts (
    minute INTEGER, head INTEGER, model INTEGER, class TEXT,  -- minute: the Unix time of its start
    is_attack INTEGER NOT NULL, verdicts INTEGER NOT NULL,
    PRIMARY KEY (minute, head, model, class)
) WITHOUT ROWID;

CREATE TABLE totals (
    head INTEGER, class TEXT, is_attack INTEGER NOT NULL, verdicts INTEGER NOT NULL, PRIMARY KEY (head, class)
) WITHOUT ROWID;

CREATE TABLE involvement (
    node INTEGER NOT NULL, time REAL NOT NULL, head INTEGER NOT NULL, model INTEGER NOT NULL,
    class TEXT NOT NULL, verdicts INTEGER NOT NULL
);
CREATE INDEX involvement_by_node ON involvement (node, time);

-- One row for a node's spell of trouble. Repeats fold into it.
CREATE TABLE alerts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    head INTEGER NOT NULL,
    node INTEGER NOT NULL,
    source TEXT NOT NULL,                  -- model, witness, silence, sensor or drift
    kind TEXT NOT NULL,                    -- a class, liar, silent, misfit, or the sensor's fault
    model INTEGER NOT NULL,
    began REAL NOT NULL,
    time_is_exact INTEGER NOT NULL,        -- else `began` is the latest that it can have been
    last_seen REAL NOT NULL,
    ended REAL,
    raised INTEGER NOT NULL DEFAULT 1,     -- how often the head has raised it
    verdicts TEXT NOT NULL DEFAULT '{}',   -- JSON, by class
    record INTEGER,                        -- the record that first raised it
    acknowledged REAL,
    mark INTEGER NOT NULL,                 -- of the parcel that last raised it
    confirmed INTEGER NOT NULL DEFAULT 0   -- by the window that is being received
);
CREATE INDEX alerts_by_node ON alerts (node, head, source, id);
CREATE INDEX open_alerts ON alerts (head) WHERE ended IS NULL;

-- The records that heads sent up.
CREATE TABLE records (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    head INTEGER NOT NULL,
    node INTEGER,
    peer INTEGER,           -- the node that it sent its data to
    time REAL NOT NULL,
    model INTEGER NOT NULL,
    verdict TEXT,           -- none from a head with no model
    margin INTEGER,         -- in 256ths
    reason TEXT NOT NULL,   -- uncertain, random, collected, drill or alert
    layout INTEGER NOT NULL,
    packed BLOB NOT NULL
);
CREATE INDEX records_by_node ON records (node, time);

CREATE TABLE labels (
    record INTEGER PRIMARY KEY REFERENCES records,
    label TEXT NOT NULL,
    source TEXT NOT NULL,  -- operator or drill
    time REAL NOT NULL,
    batch INTEGER REFERENCES batches
);
CREATE INDEX labels_by_class ON labels (label);
CREATE INDEX labels_by_time ON labels (time);

-- Each act of labelling, and the labels that it gave. `labels` holds the newest that are not undone.
CREATE TABLE batches (
    id INTEGER PRIMARY KEY, time REAL NOT NULL, source TEXT NOT NULL, description TEXT NOT NULL,
    drill INTEGER UNIQUE, undone REAL
);
CREATE TABLE labellings (
    batch INTEGER REFERENCES batches, record INTEGER REFERENCES records ON DELETE CASCADE, label TEXT NOT NULL,
    PRIMARY KEY (batch, record)
) WITHOUT ROWID;
CREATE INDEX labellings_by_record ON labellings (record);

-- Which labelled records `retrain` tests on, and never trains on.
CREATE TABLE splits (record INTEGER PRIMARY KEY REFERENCES records ON DELETE CASCADE, held_out INTEGER NOT NULL);

-- When each retraining read the labels.
CREATE TABLE retrainings (id INTEGER PRIMARY KEY, time REAL NOT NULL);

-- How each model fits each head's cluster: JSON of site.fits.Fit.
CREATE TABLE fits (head INTEGER, model INTEGER, fit TEXT NOT NULL, PRIMARY KEY (head, model));

CREATE TABLE readings (node INTEGER NOT NULL, time REAL NOT NULL, head INTEGER NOT NULL, channel TEXT NOT NULL, value REAL);
CREATE INDEX readings_by_node ON readings (node, time);

CREATE TABLE drills (
    id INTEGER PRIMARY KEY,
    node INTEGER NOT NULL,
    attack TEXT NOT NULL,
    began REAL NOT NULL,
    ends REAL NOT NULL,
    told_boot INTEGER  -- the boot in which the head was told
);

CREATE TABLE rollouts (
    id INTEGER PRIMARY KEY,
    model INTEGER NOT NULL REFERENCES models,
    ordered REAL NOT NULL,
    soak REAL NOT NULL,  -- seconds that the first head runs it alone
    state TEXT NOT NULL DEFAULT 'running'  -- running, done, failed or replaced
);

CREATE TABLE deliveries (
    rollout INTEGER REFERENCES rollouts,
    head INTEGER,
    state TEXT NOT NULL DEFAULT 'waiting',  -- waiting, sending, done or failed
    previous INTEGER,                       -- the model that it ran before
    detail TEXT,
    changed REAL,
    PRIMARY KEY (rollout, head)
) WITHOUT ROWID;

-- Frames that the sink dropped, by cause.
CREATE TABLE drops (cause TEXT PRIMARY KEY, frames INTEGER NOT NULL) WITHOUT ROWID;

-- How far each feed has got: the id of the last alert that it wrote.
CREATE TABLE feeds (name TEXT PRIMARY KEY, alert INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX alerts_by_record ON alerts (record);
CREATE INDEX alerts_by_head ON alerts (head);

-- Roll-ups, which outlive the rows that they sum. Triggers keep them, so they are never behind.

-- Verdicts by the minute and the hour for the whole site (head 0), and by the hour for each head.
CREATE TABLE timeline (
    head INTEGER NOT NULL, seconds INTEGER NOT NULL, time INTEGER NOT NULL, class TEXT NOT NULL,
    is_attack INTEGER NOT NULL, verdicts INTEGER NOT NULL,
    UNIQUE (head, seconds, time, class)
);
CREATE TRIGGER roll_up_new_count AFTER INSERT ON counts BEGIN
    INSERT INTO timeline VALUES
        (0, 60, new.minute, new.class, new.is_attack, new.verdicts),
        (0, 3600, new.minute / 3600 * 3600, new.class, new.is_attack, new.verdicts),
        (new.head, 3600, new.minute / 3600 * 3600, new.class, new.is_attack, new.verdicts)
    ON CONFLICT DO UPDATE SET verdicts = verdicts + excluded.verdicts; END;
CREATE TRIGGER roll_up_raised_count AFTER UPDATE OF verdicts ON counts BEGIN
    UPDATE timeline SET verdicts = verdicts + new.verdicts - old.verdicts
    WHERE (head = 0 AND seconds = 60 AND time = new.minute AND class = new.class)
        OR (head IN (0, new.head) AND seconds = 3600 AND time = new.minute / 3600 * 3600 AND class = new.class); END;

CREATE TABLE hourly_readings (
    node INTEGER NOT NULL, time INTEGER NOT NULL, channel TEXT NOT NULL,
    readings INTEGER NOT NULL, total REAL NOT NULL, low REAL NOT NULL, high REAL NOT NULL,
    UNIQUE (node, time, channel)
);
CREATE TRIGGER roll_up_reading AFTER INSERT ON readings WHEN new.value IS NOT NULL BEGIN
    INSERT INTO hourly_readings
    VALUES (new.node, CAST(new.time / 3600 AS INTEGER) * 3600, new.channel, 1, new.value, new.value, new.value)
    ON CONFLICT DO UPDATE SET readings = readings + 1, total = total + new.value,
        low = min(low, new.value), high = max(high, new.value); END;

-- The nodes that each head has told of. With `replay`, or in a user's own firmware, they need not be boards.
CREATE TABLE sightings (head INTEGER, node INTEGER, PRIMARY KEY (head, node)) WITHOUT ROWID;
CREATE TRIGGER sight_by_record AFTER INSERT ON records WHEN new.node IS NOT NULL BEGIN
    INSERT INTO sightings VALUES (new.head, new.node) ON CONFLICT DO NOTHING; END;
CREATE TRIGGER sight_by_verdict AFTER INSERT ON involvement BEGIN
    INSERT INTO sightings VALUES (new.head, new.node) ON CONFLICT DO NOTHING; END;
