// Package platform names the operating system whose rules agentflow follows.
package platform
