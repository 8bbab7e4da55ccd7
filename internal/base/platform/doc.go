// Package platform names the operating system whose rules agentflow follows, and holds the system
// queries that several packages need.
package platform
