"""Numbers that ingest, the worker and the SQL in ../sql/15_*.sql must agree on."""

import math

# An item's decayed counts have a place for each. Each is six times the one before, and the last is
# for all time.
HALF_LIVES_S = (600, 3600, 21_600, 129_600, 777_600, 4_665_600, math.inf)
RECENT_ITEMS = 128
# The stream's clock and the limits on one user look at so many of the last users.
LAST_USERS = 50
# One user may always add so many to one item.
FREE_EVENTS, FREE_POSITIVES = 10, 2
