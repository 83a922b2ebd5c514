-- psql runs this once, on an empty cluster. Neither owner can connect to the other's databases.
\getenv temporal_password TEMPORAL_PASSWORD
\getenv ledger_password LEDGER_PASSWORD

CREATE ROLE temporal LOGIN PASSWORD :'temporal_password';
CREATE ROLE ledger LOGIN PASSWORD :'ledger_password';

CREATE DATABASE temporal OWNER temporal;
CREATE DATABASE temporal_visibility OWNER temporal;
CREATE DATABASE pinion OWNER ledger;
REVOKE ALL ON DATABASE temporal, temporal_visibility, pinion FROM PUBLIC;
