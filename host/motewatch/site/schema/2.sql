-- Version 2.

CREATE VIEW heads_in_service AS SELECT * FROM boards WHERE role = 'head' AND flashed AND revoked IS NULL;
