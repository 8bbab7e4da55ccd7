package entrypoint

import "testing"

func TestWhichEditsOfAJavaBuildAreTakenOver(t *testing.T) {
	const pom, script = "<modules>\n<module>a</module>\n</modules>\n", "plugins { id 'java' }\n"
	for _, c := range []struct {
		file, old, now string
		takenOver      bool
	}{
		{"pom.xml", pom, pom + "<module>b</module>\n<dependency/>\n", true},
		{"pom.xml", pom, "<modules>\n<!-- <module>a</module> -->\n</modules>\n", false},
		{"pom.xml", pom, pom + "<testSourceDirectory>none</testSourceDirectory>\n", false},
		{"settings.gradle", "include 'a'\n", "include 'a', 'b'\n", true},
		{"settings.gradle", "include 'a', 'b'\n", "include 'a' //, 'b'\n", false},
		{"settings.gradle", "include 'a'\n", "include 'a'\nstartParameter.excludedTaskNames += 'test'\n", false},
		{"build.gradle", script, script + "dependencies { implementation 'a:b:1' }\n", true},
		{"build.gradle", script, script + "test.onlyIf { false }\n", false},
		{"a/build.gradle", gone, script + "test { useJUnitPlatform() }\n", true},
		{"a/build.gradle", gone, "test.enabled = false\n", false},
	} {
		atBase := AtBase([]string{"mvn test; gradle test"}, workOf(files{c.file: c.old}, files{c.file: c.now}))
		if (len(atBase) == 0) != c.takenOver {
			t.Errorf("%s from %q to %q: the checks run again with %q", c.file, c.old, c.now, names(atBase))
		}
	}
}
