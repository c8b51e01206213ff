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
    notes TEXT NOT NULL DEFAULT '{}'  -- JSON: where it came from, and how it scored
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
    source TEXT NOT NULL,                  -- model, witness, silence or sensor
    kind TEXT NOT NULL,                    -- a class, liar, silent, or the sensor's fault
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
    time REAL NOT NULL
);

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
