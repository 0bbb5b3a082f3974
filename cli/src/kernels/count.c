void count(unsigned *launches) { ++*launches; }
