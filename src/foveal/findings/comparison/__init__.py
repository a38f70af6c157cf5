"""Which of two models is better, on the patients that both were tested on?"""
