package triage

// The tests are in package triage_test, because the tracker that they use imports this package.

const MaxEntries = maxEntries

var RecheckID = recheckID
