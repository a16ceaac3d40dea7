# shellcheck shell=bash
# As port-sqlite, with MariaDB.

mariadb_database
like port-sqlite
