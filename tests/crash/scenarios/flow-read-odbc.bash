# shellcheck shell=bash
# As flow-read-sqlite, with MariaDB.

mariadb_database
like flow-read-sqlite
