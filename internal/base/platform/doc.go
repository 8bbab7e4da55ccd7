// Package platform names the operating system whose rules agentflow follows, and
// holds what several packages ask of that system.
package platform
