"""From a team's own events to a config that works: drafting one, and explaining what is wrong with one."""
