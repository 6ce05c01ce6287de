export const second: number = 2;
