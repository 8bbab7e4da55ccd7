provider: claude
model: a-model
write: [.]
checks: grep -q hello greeting
