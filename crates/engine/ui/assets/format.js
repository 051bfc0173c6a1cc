// Numbers as people read them. Times come as microseconds since the application started.

export const number = (value) => value.toLocaleString("en");

export function bytes(count) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(count, 1)) / 10));
  return `${(count / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function time(micros) {
  const seconds = micros / 1e6;
  if (seconds < 1) return `${(seconds * 1e3).toFixed(seconds === 0 || seconds >= 0.01 ? 0 : 2)} ms`;
  if (seconds < 100) return `${seconds.toFixed(1)} s`;
  return seconds < 6000 ? `${(seconds / 60).toFixed(1)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export function date(millis) {
  const moment = new Date(millis);
  const clock = moment.toLocaleTimeString("en-GB");
  return moment.toDateString() === new Date().toDateString() ? clock : `${moment.toLocaleDateString("sv")} ${clock}`;
}

// A zero is left blank, so that the eye finds what is not.
export const unlessZero = (show) => (value) => (value ? show(value) : "");
