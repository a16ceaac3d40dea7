# shellcheck shell=sh
# The opening example dumps a database into a vault.
sqlite3 shop.db 'CREATE TABLE IF NOT EXISTS sales(total)'
mkdir vault
