"""Protocols that frame messages on a WebSocket, or on the long polls that stand in for one."""
