// Splits its CPU time 3:1 between two functions, which V8 compiles several times.
function heavy(x) {
  for (let i = 0; i < 200000; i++) x = Math.sqrt(x + 2); // heavy body
  return x;
}

function light(x) {
  for (let i = 0; i < 200000; i++) x = Math.sqrt(x + 2);
  return x;
}

function cpuMicroseconds() {
  const usage = process.cpuUsage();
  return usage.user + usage.system;
}

let x = 1;
for (const end = cpuMicroseconds() + 450000; cpuMicroseconds() < end; ) x = heavy(x);
for (const end = cpuMicroseconds() + 150000; cpuMicroseconds() < end; ) x = light(x);
console.log(x);
