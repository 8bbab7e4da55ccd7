package launcher

import "time"

// SetLease shortens the lease's two intervals, for all of a test binary.
func SetLease(every, within time.Duration) { renewEvery, renewWithin = every, within }
