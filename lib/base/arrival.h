/* Moved. */
#pragma once
#include "base/disk.h"
#define arrival_writers disk_writers
#define arrival_listen disk_watch_folders
#define arrival_add_folder disk_add_folder
