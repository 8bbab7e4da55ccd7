cmp greeting tests/greeting.txt
