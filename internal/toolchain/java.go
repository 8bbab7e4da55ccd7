package toolchain

import (
	"context"
	"os"
)

var gradleFiles = []string{"settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts"}

func (o Options) java(context.Context) (Setup, error) {
	return Setup{Programs: append([]string{"java"}, o.installed("javac", "mvn", "gradle")...)}, nil
}

// javaTest returns the command that runs the tests, through the project's wrapper if it has one.
func (o Options) javaTest() string {
	tool, wrapper, args := "gradle", "gradlew", " test"
	if o.has("pom.xml") {
		tool, wrapper, args = "mvn", "mvnw", " -B test"
	}
	switch info, err := os.Stat(o.abs(wrapper)); {
	case err != nil:
		return tool + args
	case info.Mode()&0o100 == 0:
		return "sh " + wrapper + args
	}
	return "./" + wrapper + args
}
