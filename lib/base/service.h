/* Telling a service manager, such as systemd with Type=notify, that a tool is at work. */
#pragma once

/* Takes NOTIFY_SOCKET out of the environment, so that no command can speak for the tool. */
void service_init(void);

/* Sends READY=1 at the first call, if a manager asked for it. A failure is only a notice. */
void service_ready(void);
