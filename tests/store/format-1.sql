-- A dump of a database in format 1. It is never regenerated.
BEGIN TRANSACTION;
CREATE TABLE launches (id INTEGER PRIMARY KEY, launch TEXT NOT NULL);
INSERT INTO "launches" VALUES(1,'{"id":1,"boot":"boot-1","keeper":[7416,2604.62],"subreaper":true,"limits":{"timeout":3660.0},"began_awake":2604.627925117,"began_birth_clock":2604.6179323909996,"members":{"7419":[2604.63,7416],"7421":[2604.63,7416]},"memory":494592}');
CREATE TABLE marks (job TEXT PRIMARY KEY, mark TEXT NOT NULL);
INSERT INTO "marks" VALUES('feed','{"cursor":1798887965.8007505,"anchor":1798887965.8007505,"schedule":" ","boot":"boot-1","last_started":1798887965.8024588}');
INSERT INTO "marks" VALUES('sync','{"cursor":1798887965.8007505,"anchor":1798887965.801,"schedule":" ","every":900.0}');
INSERT INTO "marks" VALUES('brief','{"cursor":1798887965.8007505,"anchor":1798887965.8007505,"schedule":" ","boot":"boot-1","last_started":1798887965.8024588,"last_state":"limited","last_reason":"quota","last_exit_code":1,"last_ended":1798887965.8778057}');
CREATE TABLE notes (name TEXT PRIMARY KEY, value);
INSERT INTO "notes" VALUES('job_file',X'67726F7570733A207B62726F7773653A207B6D61783A20327D7D0A71756F7461733A207B636C617564653A207B7072657365743A20636C617564657D7D0A6A6F62733A0A2020666565643A207B72756E3A20736C65657020342C206F6E5F73746172743A20747275652C2067726F75703A2062726F7773652C206C6F636B733A205B736974655D2C2074696D656F75743A2036316D7D0A202062726965663A207B72756E3A20226563686F20596F7520686176652068697420796F7572206C696D69743B20657869742031222C206F6E5F73746172743A20747275652C2071756F74613A20636C617564657D0A202073796E633A207B72756E3A202274727565222C2065766572793A2031356D7D0A');
INSERT INTO "notes" VALUES('job_file_path',X'2F6A6F62732E79616D6C');
INSERT INTO "notes" VALUES('incidents','[{"failing": {}, "skipped": {}, "skip-rate": {}, "quota": {"claude": [null, null, null, 1]}, "not-rerun": {}, "lost": {}, "job-file": {}, "storage": {}, "no-keeper": {}, "database": {}, "test": {}}, {"quota": [1798887966.9527366]}]');
INSERT INTO "notes" VALUES('ledger','{"zone":"Etc/UTC","pauses":[{"scope":"job","name":"sync","since":1798887967.9339414,"note":"disk away"}],"breakers":{"claude":{"state":"open","since":1798887965.8778057,"until":1798888265.8778057,"trips":1,"backoffs":1,"early_probe_at":1798891565.8778057,"job":"brief","run":2,"line":"You have hit your limit"}},"last_starts":{}}');
INSERT INTO "notes" VALUES('stopped',1.79888796794423699377e+09);
CREATE TABLE runs (
        id INTEGER PRIMARY KEY, job TEXT NOT NULL, due REAL NOT NULL, attempt INTEGER NOT NULL,
        state TEXT NOT NULL, reason TEXT, started REAL, ended REAL, exit_code INTEGER,
        count INTEGER NOT NULL, detail TEXT, signal INTEGER, "trigger" TEXT NOT NULL,
        ready REAL NOT NULL, held_by TEXT, "group" TEXT, quota TEXT, slot INTEGER NOT NULL,
        parent INTEGER, cpu REAL, memory INTEGER, logged INTEGER NOT NULL, unfinished TEXT
    );
INSERT INTO "runs" VALUES(1,'feed',1.79888796580245876309e+09,1,'running',NULL,1.79888796580245876309e+09,NULL,NULL,1,NULL,NULL,'start',1.79888796580245876309e+09,NULL,'browse',NULL,1,NULL,NULL,NULL,0,'{"owed":1798887965.8024588,"on_time":true,"resources":["group:browse","slots","lock:site"]}');
INSERT INTO "runs" VALUES(2,'brief',1.79888796580245876309e+09,1,'limited','quota',1.79888796580245876309e+09,1.79888796587780570987e+09,1,1,'You have hit your limit',NULL,'start',1.79888796580245876309e+09,NULL,NULL,'claude',1,NULL,0.001,NULL,1,NULL);
INSERT INTO "runs" VALUES(3,'brief',1.79888796580245876309e+09,2,'waiting','quota',NULL,NULL,NULL,1,'quota claude is open',NULL,'start',1.79888796580245876309e+09,NULL,NULL,'claude',1,NULL,NULL,NULL,0,'{"owed":1798887965.8024588,"late":true}');
CREATE TABLE spans (kind TEXT NOT NULL, name TEXT NOT NULL, start REAL, "end" REAL);
CREATE INDEX runs_by_job ON runs (job);
CREATE INDEX runs_by_end ON runs (ended);
CREATE INDEX runs_with_log ON runs (job) WHERE logged;
CREATE INDEX runs_not_plain ON runs (job, "group", state, reason, attempt, parent, count, ended)
        WHERE ended NOTNULL AND NOT (state = 'ok' AND attempt = 1 AND parent IS NULL);
COMMIT;
PRAGMA user_version = 1;
