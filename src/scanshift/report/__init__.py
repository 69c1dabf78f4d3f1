"""The report. It reads tables and pictures, and computes no statistic."""
