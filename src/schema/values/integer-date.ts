/** Teradata's integer for a date is its eight digits less this, so 1240506 stands for 2024-05-06. */
export const INTEGER_DATE_BASE = 19_000_000;
