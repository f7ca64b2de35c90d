"""What dashboards, access logs and load tests have measured: the times of many calls, with no single one kept."""
