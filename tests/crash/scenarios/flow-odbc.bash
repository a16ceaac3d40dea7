# shellcheck shell=bash
# As flow-sqlite, with MariaDB.

mariadb_database
like flow-sqlite
